"""Plain float64 transcriptions of the two papers: oracles for tests, baselines for benchmarks.

They follow the equations line by line, share no code with viewkeel, and are not tuned for speed.
They take complete dense views only.
"""
