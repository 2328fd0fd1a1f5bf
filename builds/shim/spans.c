/* Follows the calls of the functions that the simulator has listed. Most runs list none. */

#include "shim.h"

#include "pub_tool_libcbase.h"
#include "pub_tool_libcfile.h"
#include "pub_tool_vki.h"

enum { LIST_BYTES_MAX = 1 << 13, DEPTH_MAX = 256, USED_LINES_BITS = 18 };

/* Each name ends with a zero, and an empty one ends the list. */
static HChar names[LIST_BYTES_MAX + 1];
/* Where the stack was at the start of each call that has not returned. */
static Addr frames[DEPTH_MAX];
static SizeT depth;
static UInt turn = 1, turn_of_last_use[1 << USED_LINES_BITS];

void read_spans(void) {
    Int file = sr_Res(VG_(open)("../spans", VKI_O_RDONLY, 0));
    VG_(read)(file, names, LIST_BYTES_MAX);
    VG_(close)(file);
}

Bool has_spans(void) { return names[0] != 0; }

/* A compiler's special copy of a function has a name such as `UnpinBuffer.isra.1`. */
Int span_of(const HChar *function) {
    SizeT length = VG_(strcspn)(function, ".");
    Int span = 0;
    for (const HChar *name = names; *name; name += VG_(strlen)(name) + 1, span++)
        if (VG_(strncmp)(name, function, length) == 0 && name[length] == 0) return span;
    return -1;
}

void enter_span(UWord span, Addr stack) {
    if (depth == DEPTH_MAX) return;
    frames[depth++] = stack;
    on_span(ENTER, span);
}

/* One return ends several calls after a tail call or an error. */
void leave_spans(Addr stack) {
    for (; depth > 0 && frames[depth - 1] < stack; depth--) on_span(LEAVE, 0);
}

void note_use(Addr address) {
    UInt *last = &turn_of_last_use[(address >> LINE_BITS) % (1 << USED_LINES_BITS)];
    if (address >> WINDOW_BITS == WINDOW || *last == turn) return;
    *last = turn;
    on_span(FIRST_USE, 0);
}

void forget_uses(void) { turn++; }
