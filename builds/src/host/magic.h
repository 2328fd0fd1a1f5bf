/* A build may have neither contrib nor headers installed. So a module declares the few functions
   that it needs, which are the same in every release, and borrows PL/pgSQL's magic block. */

#include <dlfcn.h>
#include <stdio.h>

enum { PATH_BYTES = 2048 };

extern char pkglib_path[];

const void *Pg_magic_func(void) {
    char path[PATH_BYTES];
    snprintf(path, sizeof path, "%s/plpgsql.so", pkglib_path);
    void *library = dlopen(path, RTLD_LAZY);
    const void *(*magic)(void) = library ? dlsym(library, "Pg_magic_func") : NULL;
    /* Anything else makes the server refuse this module, and say so. */
    return magic ? magic() : pkglib_path;
}
