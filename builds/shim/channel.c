/* The socket to the simulator, and its commands. A process ends as soon as that socket does. */

#include "shim.h"

#include "pub_tool_aspacemgr.h"
#include "pub_tool_debuginfo.h"
#include "pub_tool_libcbase.h"
#include "pub_tool_threadstate.h"
#include "pub_tool_vki.h"
#include "pub_tool_vkiscnums.h"

/* Of Valgrind's core, whose headers are not installed. */
extern Int VG_(safe_fd)(Int);
extern Bool VG_(lookup_symbol_SLOW)(DiEpoch, const HChar *object, const HChar *name, Addr *);
extern Bool VG_(search_transtab)(Addr *, UShort *, UShort *, Addr guest, Bool update_cache);
extern Bool VG_(translate)(ThreadId, Addr guest, Bool debug, Int verbosity, ULong blocks, Bool redirect);

enum { GO, RETURN, CALL, PEEK, PEEK_TEXT, POKE, NAME, FIND, BLOCKS, TRANSLATE };
enum { BLOCKS_MAX = 1 << 18, NAME_MAX = 256 };

ULong resumed_at_ns;
static Int channel = -1;
static HChar inbox[1 << 14];
static SizeT inbox_start, inbox_end;
/* Those translated since the last fork. */
static Addr blocks[BLOCKS_MAX];
static SizeT block_count;

/* Valgrind must not know of these calls. */
static Long raw_call(Long number, Long first, const void *second, Long third) {
    Long result;
    __asm__ volatile("syscall" : "=a"(result) : "a"(number), "D"(first), "S"(second), "d"(third) : "rcx", "r11", "memory");
    return result;
}

static Long unless_ended(Long result, Long least) {
    if (result < least) raw_call(__NR_exit_group, 1, NULL, 0);
    return result;
}

void connect_to_simulator(void) {
    static const struct vki_sockaddr_un door = {VKI_AF_UNIX, "../door"};
    if (channel >= 0) raw_call(__NR_close, channel, NULL, 0);
    channel = VG_(safe_fd)(unless_ended(raw_call(__NR_socket, VKI_AF_UNIX, (void *)VKI_SOCK_STREAM, 0), 0));
    unless_ended(raw_call(__NR_connect, channel, &door, sizeof door), 0);
    inbox_start = inbox_end = block_count = 0;
}

void send(const void *bytes, SizeT count) {
    for (SizeT done = 0; done < count;)
        done += unless_ended(raw_call(__NR_write, channel, (const HChar *)bytes + done, count - done), 1);
}

static void receive(void *bytes, SizeT count) {
    for (SizeT done = 0; done < count;) {
        if (inbox_start == inbox_end) {
            inbox_start = 0;
            inbox_end = unless_ended(raw_call(__NR_read, channel, inbox, sizeof inbox), 1);
        }
        SizeT part = VG_MIN(count - done, inbox_end - inbox_start);
        VG_(memcpy)((HChar *)bytes + done, inbox + inbox_start, part);
        done += part, inbox_start += part;
    }
}

/* In one write if it is short, so that the simulator wakes only once. */
static void answer(const void *bytes, ULong count) {
    struct { ULong count; HChar start[1024]; } message;
    SizeT part = VG_MIN(count, sizeof message.start);
    message.count = count;
    VG_(memcpy)(message.start, bytes, part);
    send(&message, sizeof count + part);
    send((const HChar *)bytes + part, count - part);
}

static void answer_text(const HChar *text) { answer(text, text ? VG_(strlen)(text) : 0); }

/* The function, or else its program or library. */
static const HChar *name_of(Addr code) {
    const HChar *name = NULL;
    DiEpoch now = VG_(current_DiEpoch)();
    return VG_(get_fnname)(now, code, &name) || VG_(get_objname)(now, code, &name) ? name : NULL;
}

static void find(SizeT length) {
    HChar name[NAME_MAX] = {0};
    Addr code = 0;
    receive(name, VG_MIN(length, NAME_MAX - 1));
    VG_(lookup_symbol_SLOW)(VG_(current_DiEpoch)(), "*", name, &code);
    answer(&code, sizeof code);
}

void note_translated(Addr block) {
    if (block_count < BLOCKS_MAX) blocks[block_count++] = block;
}

static void translate(Addr block) {
    if (VG_(am_is_valid_for_client)(block, 1, VKI_PROT_EXEC) && !VG_(search_transtab)(NULL, NULL, NULL, block, False))
        VG_(translate)(VG_(get_running_tid)(), block, False, 0, 0, True);
}

Bool obey(VexGuestAMD64State *state) {
    for (;;) {
        struct { ULong verb; Addr address; ULong count; } command;
        receive(&command, sizeof command);
        if (command.verb <= CALL) resumed_at_ns = command.count;
        switch (command.verb) {
        case GO: return False;
        case RETURN:
        case CALL: receive(REGISTERS(state), REGISTERS_BYTES); return command.verb == CALL;
        case PEEK: answer((void *)command.address, command.count); break;
        case PEEK_TEXT: answer_text((HChar *)command.address); break;
        case POKE: receive((void *)command.address, command.count); break;
        case NAME: answer_text(name_of(command.address)); break;
        case FIND: find(command.count); break;
        case BLOCKS: answer(blocks, block_count * sizeof *blocks); break;
        case TRANSLATE: translate(command.address); break;
        }
    }
}
