/* Which line of the cache each instruction is in.

   A patch moves all code behind it, and that alone would change a statement's misses by a few percent.
   So a function begins at a place in its line that is drawn from its name and the run's seed, alike in
   every build. Code without a symbol is moved as a whole by the seed, so that its luck differs from run to run. */

#include "shim.h"

#include "pub_tool_debuginfo.h"
#include "pub_tool_hashtable.h"
#include "pub_tool_mallocfree.h"

/* Of Valgrind's core, whose headers are not installed. */
extern Bool VG_(get_inst_offset_in_function)(DiEpoch, Addr, Int *offset);

enum { FUNCTION_ALIGNMENT = 16, PLACES_IN_A_LINE = (1 << LINE_BITS) / FUNCTION_ALIGNMENT };
enum { LINES_TOLD_APART = 1 << 18, ADDRESS_BITS = 47 };

typedef struct Line { struct Line *next; UWord key; UInt *last_use; } Line;

/* They are given out in turn, so that few of a process's pages change. */
static UInt misses_at_last_use[LINES_TOLD_APART];
static VgHashTable *lines;
/* Of the block that is being made. Code without a symbol starts at 0. */
static Addr start;
static UWord shift;

void note_function_at(Addr block) {
    DiEpoch now = VG_(current_DiEpoch)();
    const HChar *name = "";
    Int offset;
    Bool has_symbol = VG_(get_inst_offset_in_function)(now, block, &offset) && VG_(get_fnname)(now, block, &name);
    ULong draw = seed_of_run();
    /* A compiler numbers its special copies of a function after a dot. */
    for (; *name && *name != '.'; name++) draw = (draw ^ draw >> 32 ^ *name) * GOLDEN_RATIO;
    start = has_symbol ? block - offset : 0;
    shift = (draw * GOLDEN_RATIO >> 32) % PLACES_IN_A_LINE * FUNCTION_ALIGNMENT;
}

UInt *last_use_of_line_at(Addr code) {
    UWord number = (code - start + shift) >> LINE_BITS, key = start ? start + number : 1UL << ADDRESS_BITS | number;
    if (!lines) lines = VG_(HT_construct)("lines of code");
    Line *line = VG_(HT_lookup)(lines, key);
    if (!line) {
        line = VG_(malloc)("line of code", sizeof *line);
        *line = (Line){.key = key, .last_use = &misses_at_last_use[VG_(HT_count_nodes)(lines) % LINES_TOLD_APART]};
        VG_(HT_add_node)(lines, line);
    }
    return line->last_use;
}
