"""`nervelane bench`, and the instruments that it shares with the benchmarks."""
