"""What the black-box tests share. conftest.py turns these into fixtures."""
