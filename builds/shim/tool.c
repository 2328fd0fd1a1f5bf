/* The tool's start. */

#include "shim.h"

#include "pub_tool_libcproc.h"
#include "pub_tool_options.h"

static void forked(ThreadId thread) {
    forget_wait_event();
    connect_to_simulator();
}

static void started(void) {
    /* A function must begin a block, or its arguments may not be in their registers yet. */
    VG_(clo_vex_control).guest_chase = False;
    map_orders();
    read_spans();
    connect_to_simulator();
    VG_(atfork)(NULL, NULL, forked);
}

static void ended(Int status) {}

static void describe(void) {
    VG_(details_name)("pgcurve");
    VG_(details_description)("runs a program on a simulated computer");
    VG_(details_copyright_author)("The pgcurve developers, GPL version 2 or later");
    VG_(details_bug_reports_to)("pgcurve");
    VG_(details_avg_translation_sizeB)(400);
    VG_(basic_tool_funcs)(started, instrument, ended);
}

VG_DETERMINE_INTERFACE_VERSION(describe)
