"""IR and training made visible: colours, graphs, plots, and the page of `irc explore`."""
