/* An exporter that merges equal nodes leaves in the first layer what all of them read, such as a
 * mask. That moves out, so that the first layer is like the others. */
#include "interop/model/outline.h"

#define MAX_MOVED 64

static gboolean
is_within (FbModuleCall *scope, FbModuleCall *outer)
{
  return fb_module_call_common (scope, outer) == outer;
}

/* Moves @term out of @layer with all that leads to it there, unless that has the layer's weights.
 */
static void
move_out (FbSym *term, FbModuleCall *layer)
{
  g_autoptr (GPtrArray) moved = g_ptr_array_new ();

  g_ptr_array_add (moved, term);
  for (guint i = 0; i < moved->len; i++) {
    const FbSym *next = moved->pdata[i];

    for (int j = 0; j < next->n_in; j++) {
      FbSym *source = next->in[j];

      if (moved->len > MAX_MOVED || (source->kind == FB_SYM_STORED && source->has_weights)
          || fb_sym_is (next, "conv"))
        return;
      if (source->n_in > 0 && is_within (source->scope, layer)
          && !g_ptr_array_find (moved, source, NULL))
        g_ptr_array_add (moved, source);
    }
  }
  FB_EACH (FbSym, each, moved)
    each->scope = layer->parent;
}

void
fb_model_outline_hoist (FbModelOutline *outline)
{
  FB_EACH (FbSym, reader, outline->terms)
    for (int i = 0; i < reader->n_in && reader->kind != FB_SYM_PORT; i++) {
      FbSym *term = reader->in[i];
      const FbModuleCall *common = fb_module_call_common (term->scope, reader->scope);
      FbModuleCall *layer = term->scope;

      if (term->kind != FB_SYM_NODE || layer == common || reader->scope == common)
        continue;
      while (layer->parent != common)
        layer = layer->parent;
      if (fb_module_path_number (layer->path) >= 0
          && is_within (fb_model_outline_locate (outline, term)->reader->scope, layer))
        move_out (term, layer);
    }
}
