"""The process behind a `Notebook`: runs each cell sent to it. Must work on Python 3.8."""

import ast
import json
import socket
import sys
import traceback


def run_cell(code, namespace):
    cell = ast.parse(code)
    last = cell.body.pop() if cell.body and isinstance(cell.body[-1], ast.Expr) else None
    exec(compile(cell, "<cell>", "exec"), namespace)
    return last and eval(compile(ast.Expression(last.value), "<cell>", "eval"), namespace)


def serve(path):
    channel = socket.socket(socket.AF_UNIX)
    channel.connect(path)
    namespace = {"__name__": "__main__"}
    for line in channel.makefile():
        try:
            reply = json.dumps({"value": run_cell(json.loads(line), namespace)}, default=repr)
        except Exception:
            reply = json.dumps({"error": traceback.format_exc()})
        channel.sendall(reply.encode() + b"\n")


if __name__ == "__main__":
    serve(sys.argv[1])
