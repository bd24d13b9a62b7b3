"""Building DAVE-Corpus from meeting recordings, noise, the dev remix and EchoSet."""
