/* arc4random() came with glibc 2.36. */
#include_next <stdlib.h>

#if !__GLIBC_PREREQ(2, 36) && !defined(arc4random)
#include <sys/random.h>

#define arc4random()                                                                               \
	({                                                                                         \
		unsigned int random_;                                                              \
                                                                                                   \
		if (getrandom(&random_, sizeof(random_), GRND_NONBLOCK) != sizeof(random_))        \
			random_ = (unsigned int)mrand48();                                         \
		random_;                                                                           \
	})
#endif
