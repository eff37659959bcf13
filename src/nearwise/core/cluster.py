"""The connection to a Dask cluster."""

from contextlib import AbstractContextManager, nullcontext

from nearwise.core.errors import InputError, import_extra


def dask_client(address: str | None) -> AbstractContextManager:
    """Yields None without an address."""
    if address is None:
        return nullcontext()
    distributed = import_extra("distributed", "dask")
    try:
        return distributed.Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address}: {error}") from error
