#include "plan/key.h"

#include "plan/rewriter.h"
#include "plan/spell-attention.h"

#define KEY_DIGITS 20

/* With each input and constant just before the primitive that first reads it. */
static FbProgram *
delay_sources (const FbProgram *program)
{
  g_autoptr (FbRewriter) r = fb_rewriter_new (program);

  FB_EACH (FbPrim, prim, program->prims) {
    for (int slot = 0; slot < prim->n_operands; slot++)
      if (prim->operands[slot] && !fb_rewriter_get (r, prim->operands[slot]))
        fb_rewriter_keep (r, prim->operands[slot]->prim);
    if (!fb_prim_is_source (prim))
      fb_rewriter_keep (r, prim);
  }
  return fb_rewriter_finish (r);
}

/* Plain and causal attention is keyed as the primitives that it is spelt with. */
static FbProgram *
keyed_form (const FbProgram *program)
{
  const FbPrim *last = program->prims->pdata[program->prims->len - 1];
  g_autoptr (FbProgram) spelt = NULL;

  if (last->kind != FB_PRIM_ATTENTION || !fb_attention_is_plain (last)
      || program->prims->len != program->inputs->len + 1)
    return fb_program_ref (program);
  spelt = fb_spell_attention (program, FB_SPELLING_PLAIN, NULL);
  return delay_sources (spelt);
}

char *
fb_program_key (const FbProgram *program)
{
  g_autoptr (FbProgram) form = keyed_form (program);
  g_autofree char *text = fb_program_format (form);
  char *key = g_compute_checksum_for_string (G_CHECKSUM_SHA256, text, -1);

  key[KEY_DIGITS] = '\0';
  return key;
}
