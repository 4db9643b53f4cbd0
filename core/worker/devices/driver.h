/* NVIDIA's driver, and the cards that it sees. The entries are doctor's, as libraries.h has them.
 */
#pragma once

#include <json-glib/json-glib.h>

typedef struct {
  int arch; /* 90 for compute capability 9.0 */
  char name[256];
} FbCard;

/* Loads and starts the driver. The entry's "cuda" is the newest major release that it runs. */
JsonObject *fb_driver_load (void);
/* Loads the driver without starting it, or else a library of ours that stands in for it. */
JsonObject *fb_driver_load_for_planning (void);
/* Of FbCard, by their ordinals. Empty unless the driver has started. */
GArray *fb_driver_list_cards (void);
/* Fails with FB_ERROR_DEVICE for a card that no release of cuDNN that we use supports. */
gboolean fb_card_check_age (const FbCard *card, GError **error);
