template <typename T>
struct Slot : LocalTensor<T> {
    uint32_t number;
};

// Slots in one TBuf, for what a TQue cannot carry. They are dequeued in the order they were allocated,
// and may be enqueued and freed in any order. The caller orders the pipes.
template <typename T, uint32_t Slots, uint32_t Length>
class Pool {
public:
    __aicore__ inline void Init(const LocalTensor<T>& tensor) {
        memory = tensor;
        for (uint32_t i = 0; i < Slots; ++i) idle[i] = i;
    }
    __aicore__ inline bool HasRoom() const { return taken < Slots; }
    __aicore__ inline bool HasBlock() const { return waiting > 0 && filled[order[front]]; }

    __aicore__ inline Slot<T> AllocTensor() {
        const uint32_t number = idle[taken++];
        order[(front + waiting++) % Slots] = number;
        filled[number] = false;
        return At(number);
    }
    __aicore__ inline void EnQue(const Slot<T>& slot) { filled[slot.number] = true; }
    __aicore__ inline Slot<T> DeQue() {
        const uint32_t number = order[front];
        front = (front + 1) % Slots;
        --waiting;
        return At(number);
    }
    __aicore__ inline void FreeTensor(const Slot<T>& slot) { idle[--taken] = slot.number; }

private:
    __aicore__ inline Slot<T> At(uint32_t number) const {
        Slot<T> slot;
        static_cast<LocalTensor<T>&>(slot) = memory[number * Length];
        slot.number = number;
        return slot;
    }

    LocalTensor<T> memory;
    uint16_t idle[Slots];   // From `taken` on: the slots that nobody holds.
    uint16_t order[Slots];  // A ring of the `waiting` slots that are allocated and not yet dequeued.
    bool filled[Slots];
    uint32_t taken = 0;
    uint32_t front = 0;
    uint32_t waiting = 0;
};
