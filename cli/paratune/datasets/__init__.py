"""`fetch`: public data sets, in the layout that the bundled pipelines read."""
