"""Runs in gdb: at each hit of each site, notes the integers that the site's function can see."""
import json
import os

import gdb

hits = {}


def variables(site, frame):
    seen = {}
    block = gdb.block_for_pc(frame.pc())
    while block and not block.is_static:
        for symbol in block:
            is_set = symbol.is_argument or symbol.line < site["line"]
            if symbol.name not in seen and symbol.type.strip_typedefs().code == gdb.TYPE_CODE_INT and is_set:
                try:
                    value = symbol.value(frame)
                    seen[symbol.name] = None if value.is_optimized_out else int(value)
                except gdb.error:
                    seen[symbol.name] = None
        if block.function and block.function.name == site["function"]:
            return seen
        if block.function:
            seen = {}
        block = block.superblock
    return {}


class Site(gdb.Breakpoint):
    def __init__(self, site, bias):
        super().__init__("*%d" % (int(site["address"], 16) + bias))
        self.site = site

    def stop(self):
        hits.setdefault("g:L%d" % self.site["line"], []).append(variables(self.site, gdb.newest_frame()))
        return False


linked = int(gdb.parse_and_eval("(long)&main"))
gdb.execute("starti")
bias = int(gdb.parse_and_eval("(long)&main")) - linked
with open(os.environ["SITES"]) as sites:
    for line in sites:
        Site(json.loads(line), bias)
gdb.execute("continue")
with open(os.environ["RESULT"], "w") as result:
    json.dump(hits, result)
