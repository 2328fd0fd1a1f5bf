/* A Valgrind tool that counts a program's instructions, reports its accesses to shared memory and
   its system calls, and waits until the simulator lets it go on. It decides nothing itself.

   It links Valgrind's core, and so is under the GPL, version 2 or later. See LICENSE.
   builds/src/guest/ is the other end of the channel. */

#include "pub_tool_basics.h"
#include "pub_tool_tooliface.h"

#include "libvex_guest_amd64.h"

/* The simulator puts every shared mapping into this window, at one address in all processes. */
enum { WINDOW_BITS = 40, WINDOW = 2 };

typedef enum { LOAD, STORE, ATOMIC, FENCE, PAUSE, SAMPLE, ACQUIRE, TRY, RELEASE, DEQUEUE, ALLOCATE, REST, ENTER, LEAVE, FIRST_USE } Kind;

/* The generated code adds to the first, and compares it with the second. */
extern ULong instructions, next_sample;

/* A line of code has left the first-level cache once as many others as that holds have been fetched
   since its last use. There are no conflicts. */
enum { LINE_BITS = 6, LINES_CACHED = 512 };
extern UInt code_misses;

/* Multiplying by it scatters numbers that follow each other. */
#define GOLDEN_RATIO 0x9e3779b97f4a7c15ULL

/* code_lines.c. The first comes before the second, for each block. */
void note_function_at(Addr block);
/* Where the count of misses is kept that the line was last used at. */
UInt *last_use_of_line_at(Addr code);

/* reports.c: what the generated code calls. */
void on_access(Addr address, Addr code, UWord kind_and_uncounted, UWord stored);
void on_sample(Addr code);
void on_pause(void);
void on_entry(UWord kind, Addr first_argument, UWord second_argument);
UWord on_system_call(VexGuestAMD64State *state);
ULong on_chance(void);
void on_span(UWord kind, UWord span);
void map_orders(void);
ULong seed_of_run(void);
void forget_wait_event(void);

/* spans.c: the functions whose calls are followed, to count the instructions within them. */
void read_spans(void);
Bool has_spans(void);
/* Its place in the list, or -1. */
Int span_of(const HChar *function);
void enter_span(UWord span, Addr stack);
void leave_spans(Addr stack);
/* Reports each line of private memory once between two system calls. */
void note_use(Addr address);
void forget_uses(void);

/* channel.c. */
void connect_to_simulator(void);
void send(const void *bytes, SizeT count);
/* Serves the simulator until it says to go on. Returns whether with a real system call. */
Bool obey(VexGuestAMD64State *state);
/* The time of day that it was then told. */
extern ULong resumed_at_ns;
void note_translated(Addr block);

/* What the simulator keeps of a thread. The general registers come first, in the processor's order. */
#define REGISTER(name) offsetof(VexGuestAMD64State, guest_##name)
#define PLACE_OF(name) ((REGISTER(name) - REGISTER(RAX)) / sizeof(ULong))
#define REGISTERS(state) ((void *)&(state)->guest_RAX)
#define REGISTERS_BYTES (sizeof(VexGuestAMD64State) - REGISTER(RAX))

/* instrument.c. */
IRSB *instrument(VgCallbackClosure *closure, IRSB *in, const VexGuestLayout *layout,
                 const VexGuestExtents *extents, const VexArchInfo *arch, IRType guest, IRType host);
