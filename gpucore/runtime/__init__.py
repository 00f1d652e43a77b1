"""What every layer runs on: the compiler, threads, memory limits and progress bars."""
