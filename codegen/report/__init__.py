"""The HTML report: `facts` is what it is given, `page` writes it, and the rest prepare parts."""
