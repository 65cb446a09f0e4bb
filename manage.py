#!/usr/bin/env python
from contextguru.cli.main import main

if __name__ == "__main__":
    main()
