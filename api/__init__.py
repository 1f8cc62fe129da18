"""How far a spatial model can be trusted, and where to look next."""
