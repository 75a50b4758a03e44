"""The benchmarks: `make bench DATA=folder`. Each section is a module with `run(bench)`."""
