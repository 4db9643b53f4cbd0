/* Measures a graph with some of its products quantised against the graph as it is, and with a
 * budget picks those products. The graph itself is not edited. */
#pragma once

#include "quantize/products.h"
#include "worker/client/client.h"

/* @report is the report so far, without "chosen"; the function takes it. */
typedef void (*FbSearchProgress) (const char *text, double fraction, JsonObject *report,
                                  gpointer data);

typedef struct {
  FbGraph *graph;
  const FbQuantRecipe *recipe;
  GPtrArray *products; /* of FbProduct: those that may be quantised */
  /* The most rel_l2 that an output may have. With NaN, all of @products are quantised. */
  double budget;
  gboolean with_node_errors; /* the report's "blocks" get a "rel_l2", which takes two more runs */
  FbEngines engines;
  FbEffort effort;
  GCancellable *cancellable; /* which any thread may cancel */
  FbSearchProgress progress;
  gpointer data;
} FbSearch;

/* Iterates the thread-default main context until it is done. Returns a report with the keys of
 * "Quantising" in docs/report.md, which shares nothing with any other JSON. */
JsonObject *fb_search_run (const FbSearch *search, FbClient *client, GError **error);
/* Those of @products that @choice, an entry of the report's "choices", has quantised. The array
 * does not own them. */
GPtrArray *fb_choice_list_products (JsonObject *choice, GPtrArray *products);
/* The report's "products", where all are quantised but those that @picked, unless NULL, lacks. */
JsonArray *fb_products_to_json (GPtrArray *products, const FbQuantRecipe *recipe,
                                const gboolean *picked);
/* The entry of "choices" that "chosen" names, or NULL. */
JsonObject *fb_search_get_chosen (JsonObject *report);
/* Reads "0.02", "2e-2" or "2%". Fails with FB_ERROR_USAGE. */
gboolean fb_budget_parse (const char *text, double *budget, GError **error);
