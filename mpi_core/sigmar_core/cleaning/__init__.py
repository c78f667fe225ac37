"""Component separation: from frequency maps to a CMB map."""
