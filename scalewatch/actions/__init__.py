"""Plan, recheck, act, verify, log."""
