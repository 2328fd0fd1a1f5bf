/* Loaded into a backend, it reads the relations that `pgcurve.relations` lists into shared buffers. */

#include <stdlib.h>

#include "magic.h"

enum { ACCESS_SHARE_LOCK = 1, MAIN_FORK = 0 };

extern int NBuffers;
extern const char *GetConfigOption(const char *name, char may_be_missing, char is_restricted);
extern void *relation_open(unsigned relation, int lock);
extern void relation_close(void *relation, int lock);
extern unsigned RelationGetNumberOfBlocksInFork(void *relation, int fork);
extern int ReadBuffer(void *relation, unsigned block);
extern void ReleaseBuffer(int buffer);

void _PG_init(void) {
    char *rest = (char *)GetConfigOption("pgcurve.relations", 0, 0);
    int room = NBuffers;
    for (unsigned oid; (oid = strtoul(rest, &rest, 10)) != 0;) {
        void *relation = relation_open(oid, ACCESS_SHARE_LOCK);
        unsigned blocks = RelationGetNumberOfBlocksInFork(relation, MAIN_FORK);
        for (unsigned block = 0; block < blocks && room > 0; block++, room--) ReleaseBuffer(ReadBuffer(relation, block));
        relation_close(relation, ACCESS_SHARE_LOCK);
    }
}
