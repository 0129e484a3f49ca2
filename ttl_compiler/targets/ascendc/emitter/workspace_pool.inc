// Slots in the workspace, for what UB has no room for.
template <typename T, uint32_t Slots, uint64_t Length>
class WorkspacePool : public Turns<Slots> {
public:
    __aicore__ inline void Init(const GlobalTensor<T>& tensor) {
        memory = tensor;
        this->Reset();
    }
    __aicore__ inline GlobalTensor<T> AllocTensor() { return memory[this->Allocate() * Length]; }
    __aicore__ inline void EnQue(const GlobalTensor<T>& slot) { this->Fill(NumberOf(slot)); }
    __aicore__ inline GlobalTensor<T> DeQue() { return memory[this->Take() * Length]; }
    __aicore__ inline void FreeTensor(const GlobalTensor<T>& slot) { this->Free(NumberOf(slot)); }

private:
    __aicore__ inline uint32_t NumberOf(const GlobalTensor<T>& slot) const {
        return (slot.GetPhyAddr() - memory.GetPhyAddr()) / Length;
    }

    GlobalTensor<T> memory;
};
