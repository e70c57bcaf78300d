"""Golden-output tests, which guard the declared version of each bundled component."""
