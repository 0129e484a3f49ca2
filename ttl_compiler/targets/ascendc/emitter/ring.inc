// Slots in GM between a cube core and its vector cores. Each has a Ring of its own, and takes the slots in turn.
// The flag `Filled` counts the blocks, and the next flag the slots that have come back.
template <uint16_t Filled, uint32_t Slots, uint64_t Bytes>
struct Ring {
    template <typename T>
    __aicore__ inline GlobalTensor<T> Reserve() {
        if (unreturned == Slots) {
            CrossCoreWaitFlag(Filled + 1);
        } else {
            ++unreturned;
        }
        return Next<T>();
    }

    template <typename T>
    __aicore__ inline GlobalTensor<T> Wait() {
        CrossCoreWaitFlag(Filled);
        return Next<T>();
    }

    template <pipe_t Writer>
    __aicore__ inline void Push() { CrossCoreSetFlag<2, Writer>(Filled); }
    __aicore__ inline void Pop() { CrossCoreSetFlag<2, PIPE_MTE2>(Filled + 1); }

    // A flag that is still set would release a wait of the next kernel.
    __aicore__ inline void Finish() {
        for (; unreturned > 0; --unreturned) CrossCoreWaitFlag(Filled + 1);
    }

    template <typename T>
    __aicore__ inline GlobalTensor<T> Next() {
        const GlobalTensor<T> slot = At<T>(memory + next * Bytes);
        next = next + 1 == Slots ? 0 : next + 1;
        return slot;
    }

    GM_ADDR memory;
    uint32_t next = 0, unreturned = 0;
};
