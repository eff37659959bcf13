"""The models that the automatic estimators combine, and how they are weighed."""
