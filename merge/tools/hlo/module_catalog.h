/* The HLO modules in a tool's inputs, each once. */
#pragma once

#include "merge/hlo/module.h"
#include "merge/tools/tool.h"

#define HLO_PROTO_SUFFIX ".hlo_proto.pb"

typedef struct {
    /* NAME(ID), or NAME(ID)@TRACE if an earlier trace has another program under that name. */
    char *name;
    char *bare_name;
    uint64_t program_id, fingerprint;
    Wire proto;
    GPtrArray *inputs; /* of const Input: those that hold it */
} CatalogEntry;

typedef struct {
    GPtrArray *entries;     /* of CatalogEntry, by name; never empty */
    GPtrArray *warnings;    /* of text: where hosts run different programs under one name */
    bool has_saved_modules; /* some input is a saved module, not a trace */
} Catalog;

/* Reads each raw trace, and each input named *.hlo_proto.pb. Logs the warnings. If there is no
 * module, the error says how to record some. Texts and bytes belong to call->arena. */
Catalog *catalog_load(ToolCall *call, GError **error);
void catalog_free(Catalog *catalog);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Catalog, catalog_free)

/* The entry that the module_name option names: in full, or by a bare name or an id that only one
 * has. Without the option, the only one. Of several, the one with the instruction that node_name
 * names. Otherwise a usage error that lists the choices. */
const CatalogEntry *catalog_choose(const Catalog *catalog, const ToolCall *call, GError **error);

/* The error names the module and its trace. */
HloModule *catalog_read(const CatalogEntry *entry, GError **error);
