"""The soak test. scripts/soak is the way in."""
