/* See missing_returns.py. The loop makes one statement of the two, so it fits wherever a return does. */
void __clnb_returning(void) __asm__("__clnb_returning");
#define return for (__clnb_returning();;) return
