template <typename T>
struct Slot : LocalTensor<T> {
    uint32_t number;
};

// Whose turn it is among some slots. They are dequeued in the order they were allocated, and may be
// enqueued and freed in any order. The caller orders the pipes.
template <uint32_t Slots>
class Turns {
public:
    __aicore__ inline bool HasRoom() const { return taken < Slots; }
    __aicore__ inline bool HasBlock() const { return waiting > 0 && filled[order[front]]; }

protected:
    __aicore__ inline void Reset() {
        for (uint32_t i = 0; i < Slots; ++i) idle[i] = i;
    }
    __aicore__ inline uint32_t Allocate() {
        const uint32_t number = idle[taken++];
        order[(front + waiting++) % Slots] = number;
        filled[number] = false;
        return number;
    }
    __aicore__ inline void Fill(uint32_t number) { filled[number] = true; }
    __aicore__ inline uint32_t Take() {
        const uint32_t number = order[front];
        front = (front + 1) % Slots;
        --waiting;
        return number;
    }
    __aicore__ inline void Free(uint32_t number) { idle[--taken] = number; }

private:
    uint16_t idle[Slots];   // From `taken` on: the slots that nobody holds.
    uint16_t order[Slots];  // A ring of the `waiting` slots that are allocated and not yet dequeued.
    bool filled[Slots];
    uint32_t taken = 0;
    uint32_t front = 0;
    uint32_t waiting = 0;
};

// Slots in one TBuf, for what a TQue cannot carry.
template <typename T, uint32_t Slots, uint32_t Length>
class Pool : public Turns<Slots> {
public:
    __aicore__ inline void Init(const LocalTensor<T>& tensor) {
        memory = tensor;
        this->Reset();
    }
    __aicore__ inline Slot<T> AllocTensor() { return At(this->Allocate()); }
    __aicore__ inline void EnQue(const Slot<T>& slot) { this->Fill(slot.number); }
    __aicore__ inline Slot<T> DeQue() { return At(this->Take()); }
    __aicore__ inline void FreeTensor(const Slot<T>& slot) { this->Free(slot.number); }

private:
    __aicore__ inline Slot<T> At(uint32_t number) const {
        Slot<T> slot;
        static_cast<LocalTensor<T>&>(slot) = memory[number * Length];
        slot.number = number;
        return slot;
    }

    LocalTensor<T> memory;
};
