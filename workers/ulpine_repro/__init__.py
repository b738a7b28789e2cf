"""Turns the workers' own code into the statements of repro.py and of unit tests."""
