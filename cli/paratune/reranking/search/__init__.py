"""The methods that search for weights, and the matrices that they work on."""
