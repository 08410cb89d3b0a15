"""Generates the conformance cases and vectors from the rules in spec/, without running hotmem."""
