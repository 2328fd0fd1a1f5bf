/* Loaded into the backend that fills the tables, it makes random() and the samples of ANALYZE repeat. */

#include <stdlib.h>

#include "magic.h"

typedef unsigned long Datum;

extern Datum setseed(void *call);
extern Datum DirectFunctionCall1Coll(Datum (*function)(void *), unsigned collation, Datum argument);
/* From release 15 on, these take the place of the C library's generator. */
extern char pg_global_prng_state[] __attribute__((weak));
extern void pg_prng_seed(void *state, unsigned long seed) __attribute__((weak));

void _PG_init(void) {
    DirectFunctionCall1Coll(setseed, 0, 0);
    srandom(1);
    if (pg_prng_seed) pg_prng_seed(pg_global_prng_state, 1);
}
