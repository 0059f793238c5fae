"""`python -m postwicket`"""

from postwicket.cli import main

if __name__ == "__main__":
    main()
