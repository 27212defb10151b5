/* What every model uses. */

/* A promise's name is an mtype. With a fault planted, ONLY is the one that it must break. */
mtype = { progress };

#ifdef ONLY
#define promise(name, holds) assert((holds) || name != ONLY)
#else
#define promise(name, holds) assert(holds)
#endif

/*
 * A whole critical section as one step. That is exact where all that it touches is touched only
 * under that lock; where it is not, a model takes the lock with acquire() and shows each load.
 */
#define LOCKED	      atomic
#define acquire(lock) atomic { !lock -> lock = true }
#define release(lock) lock = false

#define BIT(number)	 (1 << (number))
#define HAS(set, number) (((set) >> (number)) & 1)
