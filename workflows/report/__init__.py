"""A stored run as a page, as figures and as text. Nothing is computed here."""
