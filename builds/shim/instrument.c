/* Adds the counting and the calls of reports.c to each block of a program. */

#include "shim.h"

#include "pub_tool_debuginfo.h"
#include "pub_tool_libcbase.h"
#include "pub_tool_machine.h"

#define CALL(function, arguments) call_of(#function, function, arguments)

enum { SYSCALL_BYTES = 2 };

static const struct { const HChar *name; Kind kind; } WATCHED_FUNCTIONS[] = {
    {"LWLockAcquire", ACQUIRE}, {"LWLockConditionalAcquire", TRY},  {"LWLockAcquireOrWait", TRY},
    {"LWLockRelease", RELEASE}, {"LWLockReleaseClearVar", RELEASE}, {"LWLockDequeueSelf", DEQUEUE},
    {"ShmemInitStruct", ALLOCATE},
};

/* The block that is being made. */
static IRSB *out;
static Addr code;
static UWord uncounted;
static const UInt *fetched;

static IRExpr *constant(UWord value) { return mkIRExpr_HWord(value); }

static IRExpr *temporary(IRType type, IRExpr *value) {
    IRTemp result = newIRTemp(out->tyenv, type);
    addStmtToIRSB(out, IRStmt_WrTmp(result, value));
    return IRExpr_RdTmp(result);
}

static IRExpr *variable(ULong *place) { return temporary(Ity_I64, IRExpr_Load(Iend_LE, Ity_I64, constant((UWord)place))); }

static IRExpr *register_at(Int offset) { return temporary(Ity_I64, IRExpr_Get(offset, Ity_I64)); }

static IRDirty *call_of(const HChar *name, void *function, IRExpr **arguments) {
    IRDirty *call = unsafeIRDirty_0_N(0, name, VG_(fnptr_to_fnentry)(function), arguments);
    /* Other processes may run meanwhile, so no load may be moved past it. */
    call->mFx = Ifx_Modify, call->mAddr = constant((UWord)&instructions), call->mSize = sizeof instructions;
    return call;
}

static void add_call(IRDirty *call, IRExpr *guard) {
    if (guard) call->guard = guard;
    addStmtToIRSB(out, IRStmt_Dirty(call));
}

static void count_instructions(void) {
    if (uncounted == 0) return;
    IRExpr *sum = temporary(Ity_I64, IRExpr_Binop(Iop_Add64, variable(&instructions), constant(uncounted)));
    addStmtToIRSB(out, IRStmt_Store(Iend_LE, constant((UWord)&instructions), sum));
    uncounted = 0;
}

static IRExpr *word(UInt *place) { return temporary(Ity_I32, IRExpr_Load(Iend_LE, Ity_I32, constant((UWord)place))); }

static void fetch_line_of_code(void) {
    UInt *last_use = last_use_of_line_at(code);
    if (last_use == fetched) return;
    fetched = last_use;
    IRExpr *misses = word(&code_misses), *since = temporary(Ity_I32, IRExpr_Binop(Iop_Sub32, misses, word(last_use)));
    IRExpr *is_miss = temporary(Ity_I1, IRExpr_Binop(Iop_CmpLE32U, IRExpr_Const(IRConst_U32(LINES_CACHED)), since));
    IRExpr *sum = temporary(Ity_I32, IRExpr_Binop(Iop_Add32, misses, temporary(Ity_I32, IRExpr_Unop(Iop_1Uto32, is_miss))));
    addStmtToIRSB(out, IRStmt_Store(Iend_LE, constant((UWord)&code_misses), sum));
    addStmtToIRSB(out, IRStmt_Store(Iend_LE, constant((UWord)last_use), sum));
}

static void begin_block(void) {
    const HChar *name;
    note_function_at(code);
    IRExpr *is_due = temporary(Ity_I1, IRExpr_Binop(Iop_CmpLE64U, variable(&next_sample), variable(&instructions)));
    add_call(CALL(on_sample, mkIRExprVec_1(constant(code))), is_due);
    if (!VG_(get_fnname_if_entry)(VG_(current_DiEpoch)(), code, &name)) return;
    Int span = span_of(name);
    if (span >= 0) add_call(CALL(enter_span, mkIRExprVec_2(constant(span), register_at(REGISTER(RSP)))), NULL);
    for (SizeT i = 0; i < sizeof WATCHED_FUNCTIONS / sizeof *WATCHED_FUNCTIONS; i++) {
        if (VG_(strcmp)(name, WATCHED_FUNCTIONS[i].name) != 0) continue;
        IRExpr *first = register_at(REGISTER(RDI)), *second = register_at(REGISTER(RSI));
        add_call(CALL(on_entry, mkIRExprVec_3(constant(WATCHED_FUNCTIONS[i].kind), first, second)), NULL);
    }
}

static void report_access(Kind kind, IRExpr *address, IRExpr *stored) {
    IRExpr *is_shared = NULL;
    if (kind != FENCE) {
        IRExpr *window = temporary(Ity_I64, IRExpr_Binop(Iop_Shr64, address, IRExpr_Const(IRConst_U8(WINDOW_BITS))));
        is_shared = temporary(Ity_I1, IRExpr_Binop(Iop_CmpEQ64, window, constant(WINDOW)));
    }
    Bool may_be_wait_event = stored && typeOfIRExpr(out->tyenv, stored) == Ity_I32;
    IRExpr *value = may_be_wait_event ? temporary(Ity_I64, IRExpr_Unop(Iop_32Uto64, stored)) : constant(0);
    add_call(CALL(on_access, mkIRExprVec_4(address, constant(code), constant(uncounted << 8 | kind), value)), is_shared);
}

/* The stack, a global or a thread's own variable. `privates` has the answer for each temporary. */
static Bool is_private(const IRExpr *value, const Bool *privates) {
    switch (value->tag) {
    case Iex_Const: return value->Iex.Const.con->tag == Ico_U64 && value->Iex.Const.con->Ico.U64 >> WINDOW_BITS != WINDOW;
    case Iex_RdTmp: return privates[value->Iex.RdTmp.tmp];
    case Iex_Get: return value->Iex.Get.offset == REGISTER(RSP) || value->Iex.Get.offset == REGISTER(FS_CONST);
    case Iex_Binop:
        return (value->Iex.Binop.op == Iop_Add64 || value->Iex.Binop.op == Iop_Sub64)
            && value->Iex.Binop.arg1->tag == Iex_RdTmp && is_private(value->Iex.Binop.arg1, privates)
            && value->Iex.Binop.arg2->tag == Iex_Const;
    default: return False;
    }
}

static IRExpr *address_of(const IRStmt *statement) {
    switch (statement->tag) {
    case Ist_WrTmp: return statement->Ist.WrTmp.data->tag == Iex_Load ? statement->Ist.WrTmp.data->Iex.Load.addr : NULL;
    case Ist_Store: return statement->Ist.Store.addr;
    case Ist_CAS: return statement->Ist.CAS.details->addr;
    default: return NULL;
    }
}

static Bool is_locked(const IRSB *in, Int mark) {
    for (Int i = mark + 1; i < in->stmts_used && in->stmts[i]->tag != Ist_IMark; i++)
        if (in->stmts[i]->tag == Ist_CAS) return True;
    return False;
}

static IRStmt *without_chance(IRStmt *statement) {
    if (statement->tag != Ist_Dirty) return statement;
    const IRDirty *call = statement->Ist.Dirty.details;
    if (call->tmp == IRTemp_INVALID || !VG_(strstr)(call->cee->name, "dirtyhelper_RD")) return statement;
    return IRStmt_Dirty(unsafeIRDirty_1_N(call->tmp, 0, "on_chance", VG_(fnptr_to_fnentry)(on_chance), mkIRExprVec_0()));
}

/* The simulator answers it with new registers, or has it really made. */
static void hand_over_system_call(void) {
    IRDirty *call = CALL(on_system_call, mkIRExprVec_1(IRExpr_GSPTR()));
    IRConst *again = IRConst_U64(out->next->Iex.Const.con->Ico.U64 - SYSCALL_BYTES);
    call->tmp = newIRTemp(out->tyenv, Ity_I64);
    call->nFxState = 1;
    VG_(memset)(call->fxState, 0, sizeof call->fxState);
    call->fxState[0].fx = Ifx_Modify, call->fxState[0].offset = REGISTER(RAX), call->fxState[0].size = REGISTERS_BYTES;
    addStmtToIRSB(out, IRStmt_Put(REGISTER(RIP), out->next));
    add_call(call, NULL);
    IRExpr *is_real = temporary(Ity_I1, IRExpr_Binop(Iop_CmpNE64, IRExpr_RdTmp(call->tmp), constant(0)));
    addStmtToIRSB(out, IRStmt_Exit(is_real, Ijk_Sys_syscall, again, REGISTER(RIP)));
    out->next = register_at(REGISTER(RIP));
    out->jumpkind = Ijk_Boring;
}

IRSB *instrument(VgCallbackClosure *closure, IRSB *in, const VexGuestLayout *layout,
                 const VexGuestExtents *extents, const VexArchInfo *arch, IRType guest, IRType host) {
    Bool privates[in->tyenv->types_used + 1], is_atomic = False, is_reported = False;
    VG_(memset)(privates, 0, sizeof privates);
    out = deepCopyIRSBExceptStmts(in), code = uncounted = 0, fetched = NULL;
    note_translated(closure->nraddr);
    for (Int i = 0; i < in->stmts_used; i++) {
        IRStmt *statement = in->stmts[i];
        IRExpr *address = address_of(statement);
        if (statement->tag == Ist_IMark) {
            Bool is_first = code == 0;
            code = statement->Ist.IMark.addr, is_atomic = is_locked(in, i), is_reported = False;
            if (is_first) begin_block();
            fetch_line_of_code();
            uncounted++;
        } else if (statement->tag == Ist_Exit) {
            count_instructions();
        } else if (address && is_atomic) {
            /* Valgrind makes a load and a compare-and-swap of it, and nobody may come between them. */
            if (!is_reported) report_access(is_private(address, privates) ? FENCE : ATOMIC, address, NULL);
            is_reported = True;
        } else if (address && !is_private(address, privates)) {
            Bool is_store = statement->tag == Ist_Store;
            report_access(is_store ? STORE : LOAD, address, is_store ? statement->Ist.Store.data : NULL);
            if (has_spans()) count_instructions(), add_call(CALL(note_use, mkIRExprVec_1(address)), NULL);
        }
        if (statement->tag == Ist_WrTmp) privates[statement->Ist.WrTmp.tmp] = is_private(statement->Ist.WrTmp.data, privates);
        addStmtToIRSB(out, without_chance(statement));
    }
    count_instructions();
    if (in->jumpkind == Ijk_Ret && has_spans()) add_call(CALL(leave_spans, mkIRExprVec_1(register_at(REGISTER(RSP)))), NULL);
    if (in->jumpkind == Ijk_Sys_syscall) hand_over_system_call();
    if (in->jumpkind == Ijk_Yield) add_call(CALL(on_pause, mkIRExprVec_0()), NULL), out->jumpkind = Ijk_Boring;
    return out;
}
