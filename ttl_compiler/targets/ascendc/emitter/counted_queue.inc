// A queue that can say whether a call would succeed. AllocTensor and DeQue never wait.
template <typename Queue, typename T, uint32_t Slots>
class Counted {
public:
    Queue queue;

    __aicore__ inline bool HasRoom() const { return taken < Slots; }
    __aicore__ inline bool HasBlock() const { return enqueued > 0; }

    __aicore__ inline LocalTensor<T> AllocTensor() {
        ++taken;
        return queue.template AllocTensor<T>();
    }
    __aicore__ inline void EnQue(LocalTensor<T>& tensor) {
        ++enqueued;
        queue.EnQue(tensor);
    }
    __aicore__ inline LocalTensor<T> DeQue() {
        --enqueued;
        return queue.template DeQue<T>();
    }
    __aicore__ inline void FreeTensor(LocalTensor<T>& tensor) {
        --taken;
        queue.FreeTensor(tensor);
    }
    __aicore__ inline void Drain() {
        while (HasBlock()) {
            LocalTensor<T> unused = DeQue();
            FreeTensor(unused);
        }
    }

private:
    uint32_t taken = 0;
    uint32_t enqueued = 0;
};
