"""Reports: one HTML page each, with no script and nothing to fetch.

`page` has the text and the tables, and `charts` the charts. Each function returns a `Part`: a tree of
elements and never a string of markup, so a name from a user's file can only ever become text.
"""
