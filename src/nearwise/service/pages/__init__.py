"""Named pages, their clicks and their logs."""
