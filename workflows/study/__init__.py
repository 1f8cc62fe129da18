"""The parsed study, and the tables and vectors that it names."""
