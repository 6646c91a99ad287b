"""Answers queries over a pipe, on a Python for which an old `chdb` was built."""

import sys
from multiprocessing.connection import Connection

import chdb

if __name__ == "__main__":
    engine, pipe = chdb.connect(sys.argv[1]), Connection(int(sys.argv[2]))
    while True:
        query = pipe.recv()
        try:
            pipe.send(engine.query(*query).bytes())
        except Exception as error:
            pipe.send(RuntimeError(str(error)))
