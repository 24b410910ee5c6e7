//! What defeats the cache or breaks policy, in a scenario or in request bodies.
