"""LightGBM's settings, which it takes under many names and ignores when they are misspelt."""


def alias_groups() -> list[list[str]]:
    """The names of each setting. LightGBM has no public list of them."""
    from lightgbm.basic import _ConfigAliases

    return list(_ConfigAliases._get_all_param_aliases().values())
