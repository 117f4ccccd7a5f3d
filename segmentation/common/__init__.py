"""Code that every package uses: errors, progress, threads, caching and formatting."""
