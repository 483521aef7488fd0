"""``auto``: a blend of Planetoid and of classifiers on summaries of each neighbourhood."""
