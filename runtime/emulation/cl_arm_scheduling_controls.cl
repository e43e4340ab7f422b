/* Only a build option, -fregister-allocation, which is dropped. */
