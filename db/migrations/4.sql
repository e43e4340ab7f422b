-- The most threads that the call used at once, where setup.threads is what it was allowed.
ALTER TABLE measurement ADD COLUMN threads_used INTEGER;
