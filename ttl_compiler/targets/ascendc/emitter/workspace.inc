// The part of GM that one block of the launch has to itself.
struct Workspace {
    GM_ADDR start;

    template <typename T>
    __aicore__ inline GlobalTensor<T> Get() const {
        GlobalTensor<T> tensor;
        tensor.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(start));
        return tensor;
    }
};
