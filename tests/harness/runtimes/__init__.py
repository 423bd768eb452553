"""The runtimes that tests profile: where each comes from, and the programs that it runs."""
