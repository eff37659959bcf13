"""Page policies judged on a log."""
