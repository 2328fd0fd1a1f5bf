/* What a process has done since it last stopped, and where it stops. */

#include "shim.h"

#include "pub_tool_libcassert.h"
#include "pub_tool_libcbase.h"
#include "pub_tool_libcfile.h"
#include "pub_tool_vki.h"
#include "pub_tool_vkiscnums.h"

extern SysRes VG_(am_shared_mmap_file_float_valgrind)(SizeT, UInt protection, Int file, Off64T);

enum { RECORDS_MAX = 2048, SAMPLE_EVERY = 1021, SAMPLES_AHEAD_MAX = 32, WORDS_BITS = 18 };
enum { GLIMPSE_BYTES_MAX = 1024, NS_PER_S = 1000000000 };
/* Added to the kind of a load that finds an address in shared memory. */
enum { IS_POINTER = 0x80 };
enum { UNWATCHED, WATCHED, STEP_BY_STEP };
/* A wait event has its class in the top byte, and nothing in the next. */
enum { WAIT_CLASS_MAX = 12 };

/* The simulator's orders. An access to a contended word waits for its turn. */
static const volatile struct { UChar is_contended[1 << WORDS_BITS]; UInt mode, instruction_ps; ULong seed; } *orders;

typedef struct { ULong offset : WINDOW_BITS, kind : 8, instructions : 16, detail : 48, code_misses : 16; } Record;

static struct {
    UInt count, registers_bytes, code_place, thread_pointer_place, wait_event, accesses[ATOMIC + 1];
    /* Memory that the simulator is sure to ask for, which follows the registers. */
    ULong glimpse_address, glimpse_bytes;
    Record records[RECORDS_MAX + 1];
    HChar room[sizeof(VexGuestAMD64State) + GLIMPSE_BYTES_MAX];
} report;

ULong instructions, next_sample;
UInt code_misses = LINES_CACHED;
static UInt reported_misses;
static ULong reported, resumed_after, calls, samples_ahead, pauses, next_look, last_access;
/* The last word that looked like a wait event, the one that did at a system call, and the one that was then cleared. */
static const UInt *suspect, *candidate, *wait_event;
static Bool is_calling;

void map_orders(void) {
    Int file = sr_Res(VG_(open)("../orders", VKI_O_RDONLY, 0));
    SysRes mapped = VG_(am_shared_mmap_file_float_valgrind)(sizeof *orders, VKI_PROT_READ, file, 0);
    tl_assert(!sr_isError(mapped));
    orders = (void *)sr_Res(mapped);
    VG_(close)(file);
}

ULong seed_of_run(void) { return orders->seed; }

static HChar *append(HChar *end, const void *bytes, SizeT count) { return (HChar *)VG_(memcpy)(end, bytes, count) + count; }

static void glimpse(const VexGuestAMD64State *state) {
    Bool writes = state->guest_RAX == __NR_write || state->guest_RAX == __NR_sendto;
    Bool polls = state->guest_RAX == __NR_poll || state->guest_RAX == __NR_ppoll;
    ULong count = writes ? state->guest_RDX : polls ? state->guest_RSI * sizeof(struct vki_pollfd) : 0;
    report.glimpse_address = writes ? state->guest_RSI : state->guest_RDI;
    report.glimpse_bytes = count <= GLIMPSE_BYTES_MAX && !is_calling ? count : 0;
}

static Bool stop(VexGuestAMD64State *state) {
    HChar *end = (HChar *)(report.records + report.count);
    report.registers_bytes = state ? REGISTERS_BYTES : 0, report.glimpse_bytes = 0;
    report.code_place = PLACE_OF(RIP), report.thread_pointer_place = PLACE_OF(FS_CONST);
    report.wait_event = wait_event ? *wait_event : 0;
    if (state) {
        glimpse(state);
        end = append(append(end, REGISTERS(state), REGISTERS_BYTES), (void *)report.glimpse_address, report.glimpse_bytes);
    }
    send(&report, end - (HChar *)&report);
    report.count = report.accesses[LOAD] = report.accesses[STORE] = report.accesses[ATOMIC] = 0;
    samples_ahead = last_access = 0;
    resumed_after = reported;
    return obey(state);
}

/* `uncounted` are the instructions of this block so far. */
static void note(Kind kind, Addr address, ULong detail, ULong uncounted) {
    ULong now = instructions + uncounted;
    report.records[report.count++] = (Record){address, kind, now - reported, detail, code_misses - reported_misses};
    reported = now, reported_misses = code_misses;
}

static void stop_if(Bool is_due) {
    if (is_due || report.count == RECORDS_MAX) stop(NULL);
}

static Bool is_wait_event(UWord value) { return (value >> 24) - 1 < WAIT_CLASS_MAX && !(value & 0xff0000); }

/* Its place in a PGPROC differs from build to build, but its use does not. */
static void look_for_wait_event(const UInt *word, UWord stored) {
    if (is_wait_event(stored)) suspect = word;
    if (stored == 0 && word == candidate) wait_event = word;
    if (word == candidate || word == suspect) candidate = NULL;
}

void forget_wait_event(void) { suspect = candidate = wait_event = NULL; }

void on_access(Addr address, Addr code, UWord kind_and_uncounted, UWord stored) {
    Kind kind = kind_and_uncounted & 0xff;
    if (!wait_event && kind == STORE) look_for_wait_event((UInt *)address, stored);
    if (orders->mode == UNWATCHED) return;
    /* A spinner looks again at its pauses. */
    Bool is_spinning = pauses > 0 && kind == LOAD;
    Bool is_ordered = kind != FENCE && !is_spinning
        && (orders->mode == STEP_BY_STEP || orders->is_contended[(address >> 2) % (1 << WORDS_BITS)]);
    UWord marks = kind == LOAD && *(ULong *)(address & ~7UL) >> WINDOW_BITS == WINDOW ? IS_POINTER : 0;
    ULong access = address >> LINE_BITS << 8 | kind | marks;
    if (kind != FENCE) report.accesses[kind]++;
    if (kind == ATOMIC) pauses = next_look = 0;
    if (access == last_access && kind != ATOMIC && !is_ordered) return;
    last_access = access;
    note(kind | marks, address, code, kind_and_uncounted >> 8);
    stop_if(is_ordered);
}

void on_sample(Addr code) {
    if (is_calling) return;
    next_sample += SAMPLE_EVERY;
    note(SAMPLE, 0, code, 0);
    stop_if(orders->mode != UNWATCHED && ++samples_ahead == SAMPLES_AHEAD_MAX);
}

/* A spinner sees the lock free at most an eighth of its wait too late. */
void on_pause(void) {
    Bool looks = ++pauses > next_look || orders->mode == STEP_BY_STEP;
    if (looks) next_look = pauses + pauses / 8;
    note(PAUSE, 0, 0, 0);
    stop_if(looks);
}

void on_entry(UWord kind, Addr first_argument, UWord second_argument) {
    if (kind == ALLOCATE) {
        note(kind, 0, first_argument, 0);
    } else if (first_argument >> WINDOW_BITS == WINDOW) {
        /* An LWLock begins with its tranche. */
        note(kind, first_argument, *(UShort *)first_argument << 8 | (second_argument & 0xff), 0);
    }
    stop_if(kind == ALLOCATE);
}

void on_span(UWord kind, UWord span) {
    note(kind, 0, span, 0);
    stop_if(False);
}

/* Linux needs no system call for this, so the process does not stop. Its clock is the simulator's
   at the last stop, and its instructions since. Returns whether it asks for the time. */
static Bool tell_time(VexGuestAMD64State *state) {
    ULong number = state->guest_RAX;
    if (number != __NR_clock_gettime && number != __NR_gettimeofday && number != __NR_time) return False;
    ULong ns = ++resumed_at_ns + (instructions - resumed_after) * orders->instruction_ps / 1000;
    ULong *result = (ULong *)(number == __NR_clock_gettime ? state->guest_RSI : state->guest_RDI);
    if (result) result[0] = ns / NS_PER_S;
    if (result && number != __NR_time) result[1] = ns % NS_PER_S / (number == __NR_gettimeofday ? 1000 : 1);
    state->guest_RAX = number == __NR_time ? ns / NS_PER_S : 0;
    return True;
}

/* A real call comes back to the same instruction, and so to here with its result. */
UWord on_system_call(VexGuestAMD64State *state) {
    if (!is_calling && tell_time(state)) return False;
    instructions -= is_calling;
    note(REST, 0, 0, 0);
    /* The samples take a new phase, which owes nothing to the instructions before. */
    next_sample = instructions + (++calls * GOLDEN_RATIO >> 32) % SAMPLE_EVERY;
    pauses = next_look = 0;
    forget_uses();
    if (suspect && !wait_event) candidate = suspect, suspect = NULL;
    return is_calling = stop(state);
}

/* For the time stamp counter and the processor's random numbers, which must repeat. */
ULong on_chance(void) { return 1ULL << 32 | (UInt)(++calls * 0x9e3779b9); }
